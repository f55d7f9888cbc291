# An 80% range for a time, past or future. The times are zero unless `known`.
bool known
builtin_interfaces/Time earliest
builtin_interfaces/Time likely
builtin_interfaces/Time latest
