"""LibCST nodes made from `ast`, without their whitespace and punctuation. That is four times quicker than its parser.

Whatever is rare is left to LibCST, and so is the layout of a statement once somebody asks for it.
"""
