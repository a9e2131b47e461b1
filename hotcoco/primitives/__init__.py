"""What pairs with what."""
