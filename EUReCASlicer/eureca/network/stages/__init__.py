"""The stages of the network. Attribute names are the tensor names of the published weight files."""
