# Compiled functions only: plain_dicts.pxd declares them.
