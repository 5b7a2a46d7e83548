"""Recognises what converters write in several operators, where one alone can't be imported."""
