"""The shot check: its findings in the panel and on the timeline, and their fixes."""
