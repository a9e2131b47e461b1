# Compiled functions only: mask_iou.pxd declares them.
