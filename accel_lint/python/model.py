"""The one door to the analysis: all that a rule or a codemod may ask about Python code.

Each answer is documented where it is worked out. Those that lead into other files give the models of these.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import libcst as cst

from accel_lint.core.rule import Rule
from accel_lint.project import graph
from accel_lint.project.view import Project
from accel_lint.python.builds import list_flow, loaders, rocm_reach, triton_options, triton_ptx, triton_selection
from accel_lint.python.builds.rocm_reach import ROCM_WORDS
from accel_lint.python.builds.triton_options import MOST_WARPS
from accel_lint.python.devices import (
    accelerator_api,
    apis,
    built_type,
    causes,
    checkers,
    cuda_api,
    device_checks,
    effects,
    entries,
    implicit_devices,
    index_search,
    indexes,
    kernels,
    ladders,
    left_behind,
    own_layer,
    sites,
    vendor_imports,
    verdict,
)
from accel_lint.python.devices.accelerator_api import AcceleratorUse
from accel_lint.python.devices.apis import built_in, call_spelling
from accel_lint.python.devices.built_type import BUILT_TYPE_FUNCTIONS
from accel_lint.python.devices.cuda_api import ApiUse, accelerators_with, entry_for
from accel_lint.python.devices.device_checks import CHECK_TRIGGERS, Check, Effect
from accel_lint.python.devices.entries import ENTRY_TRIGGERS
from accel_lint.python.devices.gating import (
    attempts,
    gate_search,
    gates,
    missed_work,
    obstacles,
    picked_movers,
    prerequisites,
    stored_probes,
)
from accel_lint.python.devices.gating.gate_search import GATE_TRIGGERS
from accel_lint.python.devices.gating.gates import Gate
from accel_lint.python.devices.gating.missed_work import HALF_PRECISION
from accel_lint.python.devices.gating.prerequisites import Prerequisite
from accel_lint.python.devices.implicit_devices import IMPLICIT_TRIGGERS, ImplicitDevice
from accel_lint.python.devices.indexes import INDEX_FOLLOWS_ACCELERATOR, SOURCE_WORDS
from accel_lint.python.devices.ladders import CPU_STRING, OTHER_VENDORS, Arm, Branching, Picked, kinds_picked
from accel_lint.python.devices.naming import (
    checkpoints,
    device_lists,
    device_tables,
    literals,
    positions,
    spellings,
    wrapped_devices,
)
from accel_lint.python.devices.naming.literals import DeviceLiteral
from accel_lint.python.devices.naming.positions import Place
from accel_lint.python.devices.own_layer import OwnFunction
from accel_lint.python.devices.sites import PORTABLE, Site, Tie
from accel_lint.python.devices.vendor_imports import Exposure, ImportStatement, is_required
from accel_lint.python.devices.verdict import MISSED_BY, decide
from accel_lint.python.guards import backend_scope, branches, conditions, context, loading, narrowing, tried
from accel_lint.python.guards.branches import IMPORT_ERRORS, Holder, chain_of
from accel_lint.python.guards.known_tests import DISTRIBUTED_IS_BUILT
from accel_lint.python.guards.reachability import ANY_ACCELERATOR, ANYWHERE, PROBE, Evidence
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.libraries import attention, choices, configs, ipython, lightning, pickles
from accel_lint.python.libraries.ipython import Magic
from accel_lint.python.libraries.lightning import uses_lightning
from accel_lint.python.semantic import (
    calls,
    definitions,
    destinations,
    environment,
    exposure,
    flow,
    hierarchy,
    import_names,
    load_path,
    logic,
    names,
    options,
    orphans,
    patches,
    program_folders,
    rebinding,
    scopes,
    values,
    wrapped,
)
from accel_lint.python.semantic.exposure import DEVICE_MODULE_FILE, DEVICE_MODULE_MARK
from accel_lint.python.semantic.flow import Flow
from accel_lint.python.semantic.logic import is_truth_of_test
from accel_lint.python.semantic.names import (
    ACCELERATOR,
    ACCELERATOR_WORD,
    CUDA_BINDING_WORDS,
    CUDA_WORD,
    DEVICE_MODULE,
    OTHER_VENDOR_WORDS,
)
from accel_lint.python.semantic.scopes import Binding
from accel_lint.python.syntax.module import Module
from accel_lint.python.tensors import (
    batches,
    beyond_mps,
    fallback,
    float8,
    float64,
    inference,
    lookups,
    operators,
    provenance,
    scalars,
    transfers,
    type_strings,
)
from accel_lint.python.tensors.batches import BATCH_TRIGGERS
from accel_lint.python.tensors.fallback import FALLBACK_SWITCHES
from accel_lint.python.tensors.float64 import WIDE_TRIGGERS
from accel_lint.python.tensors.placement import machines_seen_to, prepares_data
from accel_lint.python.usage import unused

P = ParamSpec("P")
T = TypeVar("T")
Value = tuple["Model", cst.CSTNode]


def _of_project(question: Callable[Concatenate[Project, P], T]) -> Callable[Concatenate["Model", P], T]:
    return lambda model, /, *arguments, **keywords: question(model.project, *arguments, **keywords)


class Model(Module):
    # What is this name, where does its value come from, and where does it go?
    attribute_uses = calls.attribute_uses
    is_read_from_class = calls.is_read_from_class
    is_used_elsewhere = calls.is_used_elsewhere
    uses_of = cast(Callable[..., Iterator[tuple["Model", cst.BaseExpression, object]]], calls.uses)
    class_members = definitions.class_members
    classes = definitions.classes
    definitions_of = definitions.definitions
    functions = definitions.functions
    functions_opened_by = cast(Callable[..., list[tuple["Model", cst.FunctionDef]]], definitions.functions_opened_by)
    functions_run_by = cast(Callable[..., list[tuple["Model", cst.FunctionDef]]], definitions.functions_run_by)
    changes_environment = environment.changes_environment
    changes_in = environment.changes_in
    code_run_by = environment.code_run_by
    runs_change = environment.runs_change
    files_of_program = exposure.files_of_program
    has_importers = exposure.has_importers
    has_tests = exposure.has_tests
    is_main_test = exposure.is_main_test
    is_named_by_importers = exposure.is_named_by_importers
    is_of_library = staticmethod(exposure.is_of_library)
    is_script = exposure.is_script
    may_be_run = exposure.may_be_run
    is_taken_from = exposure.is_taken_from
    always_has_entry = flow.always_has_entry
    arguments_for = flow.arguments_for
    call_of = flow.call_of
    calls_to = flow.calls_to
    forward = flow.forward
    local_function = flow.local_function
    parameter_for = staticmethod(flow.parameter_for)
    passed_to = flow.passed_to
    public_name = flow.public_name
    public_names = flow.public_names
    references = flow.references
    returns = flow.returns
    sources = flow.sources
    through_logic = logic.through_logic
    ancestors = cast(Callable[..., tuple[tuple["Model", cst.ClassDef], ...]], hierarchy.ancestors)
    subclasses = hierarchy.subclasses
    has_two_names = import_names.has_two_names
    imported_folders = import_names.imported_folders
    is_for_another_package = import_names.is_for_another_package
    is_loaded_from_above = staticmethod(import_names.is_loaded_from_above)
    is_imported_relatively = staticmethod(import_names.is_imported_relatively)
    is_run_from_within = import_names.is_run_from_within
    own_namespace = import_names.own_namespace
    package_in = import_names.package_in
    program_within_package = import_names.program_within_package
    namespace_above = staticmethod(import_names.namespace_above)
    is_put_on_path = staticmethod(load_path.is_put_on_path)
    last_path_change = load_path.last_path_change
    linked_folder = load_path.linked_folder
    on_path = load_path.on_path
    on_path_when_imported = load_path.on_path_when_imported
    shares_path = staticmethod(load_path.shares_path)
    callee = names.callee
    device_member = names.device_member
    imported_name = names.imported_name
    imported_path = names.imported_path
    qualified_name = names.qualified
    declarations = options.declarations
    option_call = options.option_call
    option_names = staticmethod(options.option_names)
    through_field = options.through_field
    names_replaced = patches.names_replaced
    patching_test = patches.patching_test
    is_imported_through = program_folders.is_imported_through
    program_folder = program_folders.program_folder
    is_set_by_others = rebinding.is_set_by_others
    is_set_by_subclass = rebinding.is_set_by_subclass
    sets_globals_by_name = rebinding.sets_globals_by_name
    cleanup = orphans.removals
    attributes_named = scopes.attributes_named
    binding_at = scopes.binding_at
    bindings_in = scopes.bindings_in
    class_of = scopes.class_of
    function_of = scopes.function_of
    is_annotation = scopes.is_annotation
    is_local = scopes.is_local
    is_read = scopes.is_read
    is_set_at = scopes.is_set_at
    is_variable = scopes.is_variable
    owning_scope = scopes.owner
    reaching = scopes.reaching
    reads = scopes.reads
    scope_of = scopes.scope_of
    visible = scopes.visible
    received = cast(Callable[..., Iterator[tuple["Model", cst.BaseExpression]]], destinations.received)
    destinations = cast(Callable[..., Iterator[tuple["Model", Flow]]], destinations.destinations)
    instance_of = cast(Callable[..., tuple[tuple["Model", cst.ClassDef], ...]], values.instance_of)
    is_data = values.is_data
    lacks_device = values.lacks_device
    loose_uses = cast(Callable[..., Iterator[tuple["Model", cst.BaseExpression]]], wrapped.loose_uses)
    library_given = values.library_given
    libraries_built_by = values.libraries_built_by
    may_be_own = values.may_be_own
    may_be_none = values.may_be_none
    origins = cast(Callable[..., Iterator[Value]], values.origins)
    steps_back = cast(Callable[..., Iterator[Value | None]], values.steps_back)

    # Who gets here?
    is_backend_file = backend_scope.is_backend_file
    owners_of_file = backend_scope.of_file
    exit_of = branches.exit_of
    exits_before = branches.exits_before
    handler_for = branches.handler_for
    has_fallback_in_caller = branches.has_fallback_in_caller
    is_handled = branches.is_handled
    is_probing = branches.is_probing
    neighbour = branches.neighbour
    region_of = branches.region_of
    runs_on_load = branches.runs_on_load
    tests_around = branches.tests_around
    condition = conditions.condition
    local_reach = conditions.local_reach
    guarding_tests = cast(Callable[..., Iterator[tuple["Model", Holder]]], context.guarding_tests)
    reach = context.reach
    reach_in_file = context.reach_in_file
    is_loaded_with_package = loading.is_loaded_with_package
    relying_on_failure = loading.relying_on_failure
    is_ordered = narrowing.is_ordered
    is_tested_for_none = narrowing.is_tested_for_none
    after_trying = tried.after_trying

    # What does this do with a device, and is it reported?
    accelerator_use = accelerator_api.accelerator_use
    picks_device_by_trying = attempts.picks_device_by_trying
    api_name = apis.api_name
    layer_of = apis.layer_of
    recommended = apis.recommended
    whose_accelerator = apis.whose_accelerator
    causes_of_check = causes.of_check
    causes_of_index = causes.of_index
    causes_of_ladder = causes.of_ladder
    causes_of_tie = causes.of_tie
    once_for_function = staticmethod(causes.once_for_function)
    api_use = cuda_api.api_use
    exposes_raw_handle = cuda_api.exposes_raw_handle
    generic_member = cuda_api.generic_member
    is_home_of_types = cuda_api.is_home_of_types
    has_portable_form = cuda_api.has_portable_form
    compared_with_cuda = device_checks.compared_with_cuda
    decides_a_generic_setting = device_checks.decides_a_generic_setting
    is_device_check = device_checks.is_device_check
    needless_check = device_checks.needless_check
    needless_value = device_checks.needless_value
    uses_as_item = device_lists.uses_as_item
    wrapped_uses = wrapped_devices.wrapped_uses
    offered_beside = wrapped_devices.offered_beside
    is_read_as_device = classmethod(wrapped_devices.is_read_as_device)
    is_uncalled_move = literals.is_uncalled_move
    is_shown_as_text = positions.is_shown_as_text
    is_size_of_shape = effects.is_size_of_shape
    use_that_zero_fails = effects.use_that_zero_fails
    implicit_device = implicit_devices.implicit_device
    possible_origins = index_search.possible_origins
    device_uses = indexes.device_uses
    index_origin = indexes.index_origin
    index_uses = indexes.index_uses
    is_integer = indexes.is_integer
    may_be_negative = indexes.may_be_negative
    is_only_a_device = indexes.is_only_a_device
    arms_of = ladders.arms_of
    first_of_chain = ladders.first_of_chain
    is_cuda_or_cpu = ladders.is_cuda_or_cpu
    is_detection_helper = ladders.is_detection_helper
    is_device_ladder = ladders.is_device_ladder
    is_part_of_chain = ladders.is_part_of_chain
    looks_like_index = ladders.looks_like_index
    may_be_ladder = ladders.may_be_ladder
    may_pick_cpu = ladders.may_pick_cpu
    picks = ladders.picks
    repeated_calls = ladders.repeated_calls
    repeated_in_alternatives = ladders.repeated_in_alternatives
    repeated_in_cases = ladders.repeated_in_cases
    released_at = orphans.released_at
    reported_at = ladders.reported_at
    later_branches = ladders.later_branches
    kept_on_cpu = left_behind.kept_on_cpu
    offsets_left_behind = left_behind.offsets_left_behind
    device_literal = literals.device_literal
    holds_device = literals.holds_device
    is_cuda_move = literals.is_cuda_move
    is_called_on_class = literals.is_called_on_class
    is_device_template = literals.is_device_template
    is_last_fallback = literals.is_last_fallback
    literal_in = literals.literal_in
    places_reached = literals.places_reached
    through_torch_device = literals.through_torch_device
    accelerator_forms = own_layer.accelerator_forms
    built_type_as_device = built_type.built_type_as_device
    is_in_own_layer = own_layer.is_in_own_layer
    own_functions = own_layer.own_functions
    place_of = positions.place_of
    is_done_for_others = sites.is_done_for_others
    holds_group_backend = sites.holds_group_backend
    is_allowed_backend = sites.is_allowed_backend
    is_group_backend = sites.is_group_backend
    is_marked_block = sites.is_marked_block
    is_nccl = sites.is_nccl
    is_placing = sites.is_placing
    is_seeded_anyway = sites.is_seeded_anyway
    is_standalone = sites.is_standalone
    moves_data = sites.moves_data
    moves_or_places = sites.moves_or_places
    sites_in = sites.sites_in
    tuning_test = sites.tuning_test
    switched_by_entry = cast(Callable[..., list[tuple["Model", list[cst.CSTNode]]]], stored_probes.switched_by_entry)
    spelling_of = spellings.spelling_of
    first_unguarded_use = vendor_imports.first_unguarded_use
    imports_of_package = vendor_imports.imports_of_package
    is_evaluated_on_load = vendor_imports.is_evaluated_on_load
    packages_of = vendor_imports.packages_of
    kernels_named = kernels.kernels_named
    reads_outside_kernels = vendor_imports.reads_outside_kernels
    unguarded_import = vendor_imports.unguarded_import
    broken_on = verdict.broken_on
    consequence = verdict.consequence
    hazard_targets = verdict.hazard_targets
    implicit_targets = verdict.implicit_targets
    is_only_probed = verdict.is_only_probed
    verdict = verdict.verdict

    # What stands in the way of a port?
    is_moved_at_once = checkpoints.is_moved_at_once
    is_unmapped_load = checkpoints.is_unmapped_load
    map_location_of = checkpoints.map_location_of
    may_load_on_cpu = checkpoints.may_load_on_cpu
    entry_at = entries.entry_at
    has_dead_end = entries.has_dead_end
    is_in_optional_class = entries.is_in_optional_class
    imported_entries = entries.imported_entries
    flags_of_gates = gate_search.flags_of_gates
    is_reported_otherwise = gates.is_reported_otherwise
    gate_at = gates.gate_at
    gate_by_agreement = gates.gate_by_agreement
    refused_by_cases = device_tables.refused_by_cases
    refused_by_table = device_tables.refused_by_table
    obstacle_beyond = gates.obstacle_beyond
    checker_handed_on = checkers.checker_handed_on
    named_mark_keeps_out = gates.named_mark_keeps_out
    leaves_no_branch = missed_work.leaves_no_branch
    names_half_precision = missed_work.names_half_precision
    picks_an_index = missed_work.picks_an_index
    picks_mover = picked_movers.picks_mover
    definitions_named_in = picked_movers.named_in
    fails_harmlessly = obstacles.fails_harmlessly
    is_cudas_own_code = staticmethod(obstacles.is_cudas_own_code)
    cuda_code_called = obstacles.cuda_code_called
    obstacle_in = obstacles.obstacle_in
    prerequisites_of = prerequisites.prerequisites
    prerequisites_beyond = prerequisites.prerequisites_beyond
    readers_of_fallback = prerequisites.readers_of_fallback
    reads_common_properties = obstacles.reads_common_properties

    # What is asked of a library?
    branches_to = attention.branches_to
    insists_on_flash_attention = attention.insists_on_flash_attention
    kernel_choice = attention.kernel_choice
    past_flags = attention.past_flags
    xformers_test = attention.xformers_test
    device_choices = choices.device_choices
    compares_setting = classmethod(configs.compares_setting)
    default_loads = classmethod(configs.default_loads)
    defaults_near = classmethod(configs.defaults_near)
    file_naming_cuda = configs.file_naming_cuda
    is_setting_unread = classmethod(configs.is_unread)
    may_be_given = staticmethod(configs.may_be_given)
    project_imports = staticmethod(graph.is_imported)
    accelerator_names = lightning.accelerator_names
    accelerator_option = lightning.accelerator_option
    adds_accelerator = _of_project(lightning.adds_accelerator)
    lightning_has_hpu = lightning.has_hpu
    is_used_as_object = pickles.is_used_as_object
    loads_objects = pickles.loads_objects
    is_launcher = lightning.is_launcher
    is_only_for_lightning = lightning.is_only_for_lightning

    # What does a tensor hold, and does a backend have that?
    imports_of_torch = fallback.imports_of_torch
    is_after_torch = fallback.is_after_torch
    is_imported_after_torch = fallback.is_imported_after_torch
    puts_off_torch = fallback.puts_off_torch
    switch_set_by = fallback.switch_set_by
    is_float8_of_nvidia = float8.is_float8_of_nvidia
    is_loader_iterator = batches.is_loader_iterator
    has_modules_beyond_mps = beyond_mps.has_modules_beyond_mps
    wide_samples = batches.wide_samples
    is_wide = float64.is_wide
    may_be_double = float64.may_be_double
    wide_tensors = float64.wide_tensors
    tensor_of = inference.tensor_of
    complex_lookup = lookups.complex_lookup
    lookup_offsets = lookups.lookup_offsets
    table_looked_up = lookups.table_looked_up
    missing_kernels = operators.missing_kernels
    operator_words = operators.operator_words
    is_always_moved = provenance.is_always_moved
    is_seen_moved = provenance.is_seen_moved
    is_scalar = scalars.is_scalar
    is_batch = transfers.is_batch
    destination_of = transfers.destination_of
    unfinished_copy = transfers.unfinished_copy
    background_flag = transfers.background_flag
    loses_source = transfers.loses_source
    may_lose_source = transfers.may_lose_source
    machines_seen_to = machines_seen_to
    prepares_data = prepares_data
    tensor_named_by = type_strings.tensor_named_by
    is_never_run = unused.is_never_run
    type_round_trip = type_strings.type_round_trip

    # How is native code built and launched?
    journey = list_flow.journey
    key_of = list_flow.key_of
    rocm_gets_to = rocm_reach.rocm_gets_to
    speaks_of = rocm_reach.speaks_of
    sets_dot_precision = triton_options.sets_dot_precision
    warp_counts = triton_options.warp_counts
    warps_option = triton_options.warps_option
    is_compiled_for_rocm = triton_ptx.is_compiled_for_rocm
    is_selected_on_rocm = triton_selection.is_selected_on_rocm
    ptx_instruction = triton_ptx.ptx_instruction
    is_only_loaded_off_rocm = classmethod(loaders.is_only_loaded_off_rocm)

    # What do the project's other files do?
    top_level_imports = _of_project(graph.top_level_imports)
    loaded_with = _of_project(graph.loaded_with)
    files_defining = _of_project(graph.defining)
    importers_of = _of_project(graph.importers)
    users_of = _of_project(graph.users)
    is_called = _of_project(graph.is_called)
    is_imported = _of_project(graph.is_imported)
    is_imported_by_several = _of_project(graph.is_imported_by_several)
    is_given_to = _of_project(graph.is_given_to)

    # Notebooks
    magics = ipython.magics
    node_beside = ipython.node_beside

    def nodes_for(self, rule: Rule) -> Iterable[Any]:
        nodes = super().nodes_for(rule)
        return [*nodes, *self.magics()] if self.source.magics and Magic in rule.nodes else nodes
