"""A study's files: the inputs, the output folder, pseudonyms and exams."""
