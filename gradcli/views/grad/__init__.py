"""The report of `gradcli grad`, in each format."""
