#: before @ cordon log
cordon contain --from claude -- true
#: as @ /path/to/cordon
eval "${example/\/path\/to\//}" <<< '{"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {}}'
