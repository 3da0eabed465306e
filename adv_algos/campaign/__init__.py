"""`adv attack`: find a policy's crashes, judge each, and hand them back as a report and as scenes."""
