from hotcoco.io import _readers as readers
from hotcoco.io._formats import (
    FILE_FORMATS,
    WRITTEN_FORMATS,
    batches,
    is_json_file,
    is_library_object,
    is_path,
    mot,
    video_tracks,
)
from hotcoco.io._formats.batches import Annotations
from hotcoco.io._formats.coco import objects as coco_objects
from hotcoco.io._formats.coco.reader import (
    pluck,
    refuse_other_formats,
    require_dataset,
)
from hotcoco.io._formats.library_objects import as_arrays
from hotcoco.io._formats.mot import read_seqmap
from hotcoco.io._image_index import ImageIndex, ImageName
from hotcoco.io._names import names_by_label, plain_name
from hotcoco.io._readers import read_ground_truth, relabel, relabelled, require_read
from hotcoco.io._sources import photos
from hotcoco.io._sources.files import (
    STANDARD_INPUT,
    name_of,
    parse_json,
    read_bytes,
    read_json,
    read_utf8,
    remembering_pipes,
)
from hotcoco.io._sources.folders import each_file, files_in, folders_in
from hotcoco.io._sources.png import Png, read_pair, require_decoder
from hotcoco.io._sources.scan import Scan, scan_file
from hotcoco.io._writing import files as writing
from hotcoco.io._writing.export import Request, records_of
from hotcoco.io._writing.source import read_source

__all__ = [
    "FILE_FORMATS",
    "STANDARD_INPUT",
    "WRITTEN_FORMATS",
    "Annotations",
    "ImageIndex",
    "ImageName",
    "Png",
    "Request",
    "Scan",
    "as_arrays",
    "batches",
    "coco_objects",
    "each_file",
    "files_in",
    "folders_in",
    "is_json_file",
    "is_library_object",
    "is_path",
    "mot",
    "name_of",
    "names_by_label",
    "parse_json",
    "photos",
    "plain_name",
    "pluck",
    "read_bytes",
    "read_ground_truth",
    "read_json",
    "read_pair",
    "read_seqmap",
    "read_source",
    "read_utf8",
    "readers",
    "records_of",
    "refuse_other_formats",
    "relabel",
    "relabelled",
    "remembering_pipes",
    "require_dataset",
    "require_decoder",
    "require_read",
    "scan_file",
    "video_tracks",
    "writing",
]
