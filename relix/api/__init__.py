"""The public API (sessions, relations and builders): Relix text or built expressions in; rows, frames and files out."""
