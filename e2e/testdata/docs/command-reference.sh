#: parse synopses, and the examples of the help, which assume no common project @
#: excuse cobra's own help @ If shell completion
#: excuse cobra's own help @ compinit
