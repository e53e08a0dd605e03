"""Money: what a request can cost, what it did cost, and the budgets that it must fit."""
