"""The staff: their accounts, and how they prove who they are."""
