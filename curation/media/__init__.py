"""Images, video and speech. Decoders are imported only by the modules that use them."""
