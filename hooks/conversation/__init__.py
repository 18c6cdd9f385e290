"""Who works on which session, whether they may stop, and what they are told."""
