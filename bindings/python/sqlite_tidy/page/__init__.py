"""The page of `sqlite-tidy review`. `app` serves the files in static/, whose scripts call `actions`."""
