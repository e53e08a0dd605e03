"""The pages about the staff: logging in, one's own account, everybody's accounts, and the audit log."""
