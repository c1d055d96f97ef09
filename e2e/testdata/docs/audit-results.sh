audited

#: types @ audit triage
F-0001 => "q"
