# Compiled functions only: polygons.pxd declares them.
