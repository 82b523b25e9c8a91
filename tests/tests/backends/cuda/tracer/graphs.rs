//! Captures, and the nodes of their replays.

use timemark_tests::cuda::{Graph, Memory};

use super::*;

cases!(
    a_replay_finds_the_call_that_made_each_node_after_the_graph_is_destroyed,
    a_capture_holds_completion_back_unless_the_flush_is_forced,
    updated_cloned_edited_and_nested_graphs_have_no_nodes,
    replays_while_off_are_counted_and_leave_the_times_of_earlier_ones_alone,
);

mod branches {
    use super::*;

    hardware_cases!(
        branches_keep_their_nodes_and_the_queue_of_the_launch,
        a_spoiled_capture_is_told_and_dropped
    );

    fn branches_keep_their_nodes_and_the_queue_of_the_launch(gpu: &Gpu) {
        let (queue, side, traced) = (gpu.queue(), gpu.queue(), Traced::start());
        let graph = gpu.capture(&queue, || {
            gpu.follow(&side, &queue)?;
            for (tens, branch) in (1..=6).zip([&side, &queue].into_iter().cycle()) {
                gpu.spin(branch, tens * 10 * US)?;
            }
            gpu.follow(&queue, &side)
        });
        graph.unwrap().launch(&queue, 1).unwrap();
        gpu.wait(&queue).unwrap();
        let activities = traced.take();
        assert_eq!(
            Vec::from_iter(activities.iter().map(tens_of_us)),
            [1, 2, 3, 4, 5, 6]
        );
        for (index, activity) in (0..).zip(&activities) {
            assert_eq!(activity.node.unwrap().1, index);
            assert_eq!(activity.launch.queue, number_of(&queue));
        }
    }

    /// The stand-in takes this for a violation.
    fn a_spoiled_capture_is_told_and_dropped(gpu: &Gpu) {
        let (queue, traced) = (gpu.queue(), Traced::start());
        let spoil = || gpu.spin(&queue, US).and_then(|()| gpu.wait(&queue));
        gpu.capture(&queue, spoil).unwrap_err();
        assert_eq!(traced.take(), []);
        assert_eq!(traced.told().dropped.len(), 1);
    }
}

/// A chain of spins, each of so many tens of microseconds.
fn chain<'a>(gpu: &'a Gpu, queue: &Queue, tens: &[u32]) -> Graph<'a> {
    let spin = |&tens: &u32| gpu.spin(queue, tens * 10 * US);
    gpu.capture(queue, || tens.iter().try_for_each(spin))
        .unwrap()
}

fn a_replay_finds_the_call_that_made_each_node_after_the_graph_is_destroyed(gpu: &Gpu) {
    let (memory, queue, other) = (Memory::new(gpu), gpu.queue(), gpu.queue());
    let traced = Traced::start();
    traced.tracer.set_recording(false).unwrap();
    let mut calls = Vec::new();
    let graph = gpu.capture(&queue, || {
        let call = |work: &dyn Fn()| (during(work), thread_number());
        calls.push(call(&|| gpu.spin(&queue, 10 * US).unwrap()));
        calls.push(call(&|| memory.fill(&queue)));
        traced.tracer.set_recording(true).unwrap();
        calls.push(call(&|| memory.copy(&queue, Memory::BYTES)));
        let backward = || call(&|| gpu.spin(&queue, 20 * US).unwrap());
        calls.push(thread::scope(|scope| scope.spawn(backward).join().unwrap()));
        Ok(())
    });
    let mut graph = graph.unwrap();
    graph.destroy_source();
    let (id, capture) = traced.told().captures.clone().pop_first().unwrap();
    assert_eq!(capture.nodes.len(), 4);
    for (node, (call, thread)) in capture.nodes.iter().zip(calls) {
        assert!(call.contains(&node.moment) && capture.during.contains(&node.moment));
        assert_eq!((node.thread, node.queue), (thread, number_of(&queue)));
    }

    let replays = [(); 2].map(|()| during(|| graph.launch(&other, 1).unwrap()));
    assert!(traced.told().dropped.is_empty());
    drop(graph);
    gpu.wait(&other).unwrap();
    let activities = traced.take();
    assert_eq!(activities.len(), 8);
    for (nodes, call) in activities.chunks(4).zip(replays) {
        let launch = nodes[0].launch;
        assert!(call.contains(&launch.moment));
        assert!((1..call.end.ns - call.start.ns).contains(&launch.added_ns.into()));
        assert_eq!(
            (launch.thread, launch.queue),
            (thread_number(), number_of(&other))
        );
        for (index, node) in (0..).zip(nodes) {
            assert_eq!((node.node, node.launch), (Some((id, index)), launch));
        }
        assert_eq!([tens_of_us(&nodes[0]), tens_of_us(&nodes[3])], [1, 2]);
        // The driver may turn a fill or a copy into a kernel of its own.
        assert!(nodes[1..3].iter().all(|node| &*node.name != "spin"));
    }
    assert!(traced.told().dropped.contains_key(&id));
}

fn a_capture_holds_completion_back_unless_the_flush_is_forced(gpu: &Gpu) {
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = gpu.capture(&queue, || {
        let inside = Moment::now();
        gpu.spin(&queue, US)?;
        assert!(!traced.flush() && traced.told().complete < inside);
        traced.tracer.force_flush().unwrap();
        assert!(traced.told().complete > inside);
        gpu.spin(&queue, US)
    });
    graph.unwrap().launch(&queue, 1).unwrap();
    gpu.wait(&queue).unwrap();
    let indices = traced
        .take()
        .into_iter()
        .map(|activity| activity.node.unwrap().1);
    assert_eq!(Vec::from_iter(indices), [0, 1]);
}

fn updated_cloned_edited_and_nested_graphs_have_no_nodes(gpu: &Gpu) {
    let queue = gpu.queue();
    let earlier = chain(gpu, &queue, &[1, 2]);
    let traced = Traced::start();
    // Whether each of a replay's activities has a node.
    let replay = |graph: &Graph| {
        graph.launch(&queue, 1).unwrap();
        gpu.wait(&queue).unwrap();
        Vec::from_iter(traced.take().iter().map(|activity| activity.node.is_some()))
    };
    assert_eq!(replay(&earlier), [false; 2]);
    let (mut graph, updated) = (chain(gpu, &queue, &[1, 2]), chain(gpu, &queue, &[3, 4]));
    assert_eq!(replay(&graph.cloned()), [false; 2]);
    assert_eq!(replay(&updated), [true; 2]);
    updated.update(&graph);
    assert_eq!(replay(&updated), [false; 2]);
    let parent = gpu.capture(&queue, || {
        gpu.spin(&queue, US)?;
        graph.nest_in(&queue);
        gpu.spin(&queue, US)
    });
    assert_eq!(replay(&parent.unwrap()), [false; 4]);
    assert_eq!(replay(&graph.without_first_node()), [false]);
    assert_eq!(replay(&graph), [true; 2]);
    drop((graph, updated));
    let told = traced.told();
    assert_eq!((told.captures.len(), told.dropped.len()), (3, 3));
}

fn replays_while_off_are_counted_and_leave_the_times_of_earlier_ones_alone(gpu: &Gpu) {
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = chain(gpu, &queue, &[50]);
    for step in 0..40 {
        traced.tracer.set_recording(step % 10 == 0).unwrap();
        graph.launch(&queue, 1).unwrap();
        gpu.wait(&queue).unwrap();
        if step % 5 == 3 {
            assert!(traced.flush());
        }
    }
    let activities = traced.take();
    assert!(
        activities
            .iter()
            .all(|activity| activity.node.unwrap().1 == 0)
    );
    let tens = |activity: &Activity| activity.time_ns.is_some().then(|| tens_of_us(activity));
    let expected = (0..40).map(|step| (step % 10 == 0).then_some(50));
    assert_eq!(
        Vec::from_iter(activities.iter().map(tens)),
        Vec::from_iter(expected)
    );
}
