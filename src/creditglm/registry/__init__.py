"""Model versions, and the record of who approved and promoted them."""
