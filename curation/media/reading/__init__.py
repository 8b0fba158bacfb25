"""From input files to media records: each is some bytes, with a caption or a transcript."""
