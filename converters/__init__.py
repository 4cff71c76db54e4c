"""Turn DICOM or images with LabelImg XML into Darknet datasets, and back."""
