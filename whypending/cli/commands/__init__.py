"""One module a command, each with a click command called `command`.

`--help` imports them all, so they import what is heavy only when they run. A trailing underscore in a
module's name is dropped.
"""
