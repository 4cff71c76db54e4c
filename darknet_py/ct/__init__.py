"""CT: reading DICOM, assembling series, and preparing slices for a network."""
