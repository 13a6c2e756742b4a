"""The model folder: what it holds, and writing it without harm."""
