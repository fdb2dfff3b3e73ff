"""What a user reviews: scores of rows by models that have not seen them."""
