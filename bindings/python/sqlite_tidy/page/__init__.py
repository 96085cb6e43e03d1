"""The page of `sqlite-tidy review`. `app` serves static/, whose scripts call `screens` and `batches`."""
