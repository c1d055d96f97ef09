#: parse synopses, and the examples of the help, which assume no common project @
