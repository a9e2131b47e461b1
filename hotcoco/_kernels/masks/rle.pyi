# Compiled functions only: rle.pxd declares them.
