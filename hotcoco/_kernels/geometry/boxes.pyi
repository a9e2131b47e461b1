# Compiled functions only: boxes.pxd declares them.
