"""The steps from a user's file to a labelled table, which ``io.read`` joins into a study."""
