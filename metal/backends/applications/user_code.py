from metal.support.user_code import code_fingerprint as code_fingerprint
from metal.support.user_code import import_function as import_function
from metal.support.user_code import source_fingerprint as source_fingerprint
