"""What the bot knows of the site: reading its files and pages, and searching them."""
