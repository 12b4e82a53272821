"""Result folders and exports, written whole or not at all."""
