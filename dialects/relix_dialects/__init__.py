"""Dialects: portable expressions in; one backend's SQL or pipeline out, or the reason for declining. No I/O."""
