cordon agent -p 'Note how to build.'

#: foreign a path in the reader's project @ deploy/key
