"""What the pages of a campaign and of a suite share: the style, the player, and the form of their data.

A page is one file that opens offline. Jinja writes its text, and its scripts unpack the data as they need it.
"""
