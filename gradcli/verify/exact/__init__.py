"""The judge that has exact references, for sources that gradcli can read."""
