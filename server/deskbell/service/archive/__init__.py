"""Reading, finding, exporting and erasing stored conversations."""
