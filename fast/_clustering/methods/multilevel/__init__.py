"""The multilevel method for convex clustering: ascent on the dual, sped up by contraction.

The problem
-----------
Node i has a point ``x_i`` and a mass ``m_i``. Edge ``e = (i, j)`` has a capacity ``c_e = λ w_e``.
We want the *centroids* A, with one row ``a_i`` for each node, that minimise

    P(A) = ½ Σ_i m_i ‖a_i − x_i‖² + Σ_e c_e ‖z_e‖,      z_e = a_i − a_j.

An edge with ``z_e = 0`` at the optimum is *fused*, and fused edges join nodes into *clusters*. The
norm of ``z_e`` is ℓ2 or ℓ∞. An ℓ1 penalty arrives here already split into problems of one column.

The dual comes from ``c_e ‖z_e‖ = max ⟨f_e, z_e⟩``, over the *flows* with ``‖f_e‖ ≤ c_e``. Flows are
measured in the dual norm, which is ℓ2 or ℓ1, as a graph's `has_l1_flows` says. A flow pulls the
two ends of its edge towards each other. Minimising over A moves each point to a *position*:

    a_i(F) = x_i − (CᵀF)_i / m_i,      D(F) = ½ Σ_i m_i (‖x_i‖² − ‖a_i(F)‖²).

C is the incidence matrix, with ``(CA)_e = z_e``, so the *divergence* ``(CᵀF)_i`` is the net flow
out of node i. The flows that maximise D have the optimal centroids as their positions. For any A
and any feasible F,

    P(A) − D(F) = ½ Σ_i m_i ‖a_i − a_i(F)‖² + Σ_e (c_e ‖z_e‖ − ⟨f_e, z_e⟩).

This is the duality gap. No term of it is negative, and it bounds how far P(A) is above the optimum.
An edge's term vanishes only if ``z_e = 0``, or if the edge is *saturated*: ``‖f_e‖ = c_e``. So an
edge whose optimal flow leaves it *slack* is fused. The method's guesses all rest on that fact: they
take the edges that have slack under the present flows to be fused. An edge's *load* is
``‖f_e‖ / c_e``. The code keeps the *inverse load*, which is above 1 where there is slack.

The steps
---------
1. **Sweep** (`sweeps`). Maximise D over one edge's flow at a time, which has a closed form. This
   is block coordinate ascent, here with Nesterov's momentum.
2. **Recover centroids** (`primal`). Guess the clusters from the slack, and give each the mean of
   its positions. Then estimate the gap. Near the goal, **polish** the means (`polish`).
3. **Cycle** (`driver`). A sweep carries flow only a few edges far, so a large cluster takes very
   many. As in multigrid, a smaller problem does that slow part of the work:

   a. **Coarsen.** Contract each guessed cluster to one node. Masses add, and so do the capacities
      of parallel edges, which gives a smaller problem of the same kind.
   b. **Solve** it by this same method. If the guess is right, its centroids are the optimal ones.
   c. **Prolong.** Share out each coarse flow among the edges that it stands for.
   d. **Balance** (`balance`). With the flows between clusters fixed, find flows inside each
      cluster that bring its positions together. Only such flows let the gap confirm the cluster.

4. **Repair** (`repair`). After a cycle, the gap is often left in the few places where the guess
   was wrong. Solve again on that region alone, with all other flows fixed.
5. **Check the gap** (`method`). Once the estimate is small enough, compute the true gap.

What is exact, and what is a guess
----------------------------------
Every step leaves the flows feasible. The update of one edge is exact, except that edges which share
a node and move at once take shorter steps; see `sweeps`. The clusters are a guess, and so is each
contraction: no edge is ever removed from the problem, and the next sweep can split what a cycle
joined. The estimate of the gap is no bound, and only steers the work. The gap check alone decides
when to stop. It is made on the uncontracted network, and allows for rounding. So a wrong guess, or
a badly tuned constant, can cost time, but cannot pass off a wrong answer.

Other words in the code
-----------------------
- A *graph* (`FlowGraph`) has masses, edges and capacities. A *network* also has the points.
- *Groups* are the sets of nodes that a step contracts or works within, such as guessed clusters.
- A *round* is a run of sweeps between two estimates of the gap.
- The *aim* is a relative gap, at first just below the user's tolerance. A *goal* is an absolute
  gap: the aim times the objective, or the share of that which a step is given.
- *Work* is counted in edge updates, and a *deadline* is the count at which a step gives up.
- *Bands* are parts of a large graph that share no node, so that threads can sweep them at once.

The files
---------
Read `driver` first, which has the schedule of sweeps and cycles, and then `graph_driver`, which
carries them out on one graph. The biclustering route runs the same driver on two graphs at once.
`ascent` holds the flows and positions that all steps change, and `budget` counts their work.
`balance` uses `local_sweeps` where a few nodes hold the imbalance.
`method` is the entry point, and `continuation` leads up to a distant λ by way of nearer ones.

References
----------
The combination of steps is this project's own. Its parts come from these sources.

Chi, E. C. and Lange, K. (2015). Splitting methods for convex clustering. Journal of Computational
and Graphical Statistics 24(4), 994-1013. It ascends the same dual, by projected gradient steps.

O'Donoghue, B. and Candès, E. (2015). Adaptive restart for accelerated gradient schemes.
Foundations of Computational Mathematics 15, 715-732.
"""
