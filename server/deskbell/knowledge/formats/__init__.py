"""One module a format, each with `read(data) -> Outline`. They run only in the extractor's process."""
