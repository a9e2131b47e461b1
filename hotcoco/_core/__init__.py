"""The one evaluation pipeline, as pure functions of columns.

    select -> objects -> cells -> similarity -> outcomes -> curves -> summary

Nothing here knows a protocol by name, or whether anybody has seen a dict.
"""
