"""The reports of `gradcli check`, in each format."""
