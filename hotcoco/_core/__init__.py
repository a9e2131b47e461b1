"""The one engine, as functions of columns. It names no file format, geometry or protocol.

    selection -> instances -> cells -> similarities -> match table -> curves -> summary
                 Protocol              Geometry        Protocol       Protocol  Protocol

`interfaces` says what a `Geometry` and a `Protocol` must provide, and `pipeline` is the driver.
"""
