"""The user's own rules. Unlike a check, a rule counts however often the successes break it.

reading (with schemas) -> vocabulary (are its names known?) -> checker; suggesting writes a file to read
"""
