"""The wheel of `ck-gen package`. `runtime/` is copied into it, under the user's name."""
