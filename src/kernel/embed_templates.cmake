# Writes OUTPUT, a C file that defines drs_templates: the name and text of each of FILES.
set(entries "")
foreach(path ${FILES})
    get_filename_component(name ${path} NAME)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text ${hex})
    string(APPEND entries "    {\"${name}\", \"${text}\"},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE ${OUTPUT} "#include \"kernel/compile/source.h\"\n\nconst drs_source_file drs_templates[] = {\n${entries}};\n"
                     "const int drs_template_count = ${count};\n")
