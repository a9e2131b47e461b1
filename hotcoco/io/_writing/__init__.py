"""Writing a dataset in any format.

`choices` picks its images and numbers its classes, and an `Export` takes it apart for the format's own writer.
`losses` counts what the format does not hold, and `files` puts the result on the disk.
"""
