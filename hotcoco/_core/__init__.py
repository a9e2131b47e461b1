"""The one engine, as functions of columns. It names no file format, geometry or protocol.

    selection -> instances -> cells -> similarities -> match table -> curves   -> summary
                 Selector     Limit    Geometry        Matcher        Integrator  Summary

`geometry` and `settings` say what a `Geometry` and a `Protocol` provide, and `pipeline` is the driver.
"""
