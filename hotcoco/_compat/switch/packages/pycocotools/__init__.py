"""hotcoco, standing in for pycocotools.

Like pycocotools, this package has no `__version__`: mmdetection takes one as the sign of a fork.
Its modules have no `__all__`, and import what pycocotools' do, since scripts get `np` from `import *`.
"""
