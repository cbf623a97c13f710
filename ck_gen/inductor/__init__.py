"""The `ck4inductor` wheel, in which PyTorch Inductor finds its CK candidates."""
