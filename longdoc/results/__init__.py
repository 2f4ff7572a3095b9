RESULT_FORMAT = 1  # of result.json: runs write it, and reports read up to it
