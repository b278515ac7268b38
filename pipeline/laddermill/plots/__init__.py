"""Tables drawn as slides. Only `files` and `thinning` can be imported without matplotlib."""
